# Save as .github/workflows/slicewatch.yml, and set the values under "env".
name: Slicewatch
on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: slicewatch-${{ github.ref }}
  cancel-in-progress: true

env:
  SUITE: evals/suite.yaml
  BASELINE: evals/baseline.json
  TARGET: next
  # Optional: the address of the team's server. BASELINE may be that too.
  SERVER: ""

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      # This file names Slicewatch, as a wheel or a git address, and what your targets import.
      - run: pip install --requirement evals/requirements.txt

      # Optional. The store keeps this pull request's earlier verdicts, and what judges have said.
      - uses: actions/cache/restore@v5
        with:
          path: .slicewatch
          key: slicewatch-${{ github.event.pull_request.number }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: slicewatch-${{ github.event.pull_request.number }}-

      - name: Gate
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
          SLICEWATCH_TOKEN: ${{ secrets.SLICEWATCH_TOKEN }}
        run: >-
          slicewatch gate "$SUITE" --target "$TARGET" --baseline "$BASELINE" --publish "$SERVER"
          --markdown slicewatch.md --junit slicewatch.xml

      - uses: actions/cache/save@v5
        if: always()
        with:
          path: .slicewatch
          key: slicewatch-${{ github.event.pull_request.number }}-${{ github.run_id }}-${{ github.run_attempt }}

      # What a server that was down did not get: slicewatch releases FILE --publish URL
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: slicewatch-unsent-${{ github.run_attempt }}
          path: .slicewatch/**/unsent/*.zip
          include-hidden-files: true
          if-no-files-found: ignore

      - name: Summarise
        if: ${{ !cancelled() && hashFiles('slicewatch.md') != '' }}
        run: cat slicewatch.md >> "$GITHUB_STEP_SUMMARY"

      # A fork's token can't comment, so its verdict stays in the summary.
      - name: Comment
        if: ${{ !cancelled() && hashFiles('slicewatch.md') != '' && github.event.pull_request && !github.event.pull_request.head.repo.fork }}
        shell: bash
        env:
          TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: |
          issues="$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/issues"
          api() { curl --silent --show-error --fail --header "Authorization: Bearer $TOKEN" "$@"; }
          ours='map(select(.user.type == "Bot" and (.body | startswith("<!-- slicewatch -->"))))'
          id=""
          for page in $(seq 100); do
            comments=$(api "$issues/$NUMBER/comments?per_page=100&page=$page")
            id=$(jq "$ours | .[0].id // empty" <<< "$comments")
            if [ -n "$id" ] || [ "$(jq length <<< "$comments")" -lt 100 ]; then break; fi
          done
          jq --raw-input --slurp '{body: .}' slicewatch.md > comment.json
          if [ -n "$id" ]; then
            api --request PATCH --json @comment.json "$issues/comments/$id" > /dev/null
          else
            api --json @comment.json "$issues/$NUMBER/comments" > /dev/null
          fi
