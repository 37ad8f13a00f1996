# Add to .gitlab-ci.yml. Providers' keys and SLICEWATCH_TOKEN are masked CI/CD variables.
slicewatch:
  image: python:3.12
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  variables:
    SUITE: evals/suite.yaml
    BASELINE: evals/baseline.json
    TARGET: next
    # Optional: the address of the team's server. BASELINE may be that too.
    SERVER: ""
  script:
    # This file names Slicewatch, as a wheel or a git address, and what your targets import.
    - pip install --requirement evals/requirements.txt
    - >-
      slicewatch gate "$SUITE" --target "$TARGET" --baseline "$BASELINE" --publish "$SERVER"
      --markdown slicewatch.md --junit slicewatch.xml
  # Optional. The store keeps this merge request's earlier verdicts, and what judges have said.
  cache:
    key: slicewatch-$CI_MERGE_REQUEST_IID
    paths: [.slicewatch/]
    when: always
  artifacts:
    when: always
    expose_as: Slicewatch verdict
    paths: [slicewatch.md]
    reports:
      junit: slicewatch.xml
