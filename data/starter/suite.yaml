format: 1
name: my-suite
prompt: |
  Route this message to one team: billing, delivery or account. Answer with that word.

  {{message}}
cases: cases.csv          # each "tag:KEY" column makes slices, and each slice is gated alone
# reserve: reserve.csv    # more cases, asked only of a slice that is in doubt
scorers:
  task: {type: label}     # the answer must be the class in the "expected" column
targets:
  current: {python: "bot:route", deterministic: true}
  next: {python: "bot:route_next", deterministic: true}
  # local: {model: ollama/llama3.2}
  # served: {model: openai/MODEL, api_base: "http://127.0.0.1:8000/v1"}
  # saved: {recorded: outputs.csv}
gate:
  max_drop: {task: 0.05}
  repeats: auto           # asks each case once, and again only where that could change the verdict
