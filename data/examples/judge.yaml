# The shop, its articles and these cases are invented, and a model wrote them.
format: 1
name: helpdesk
prompt: "{{question}}"
cases: cases.csv
scorers:
  task: {type: judge, judge: key-fact}
judges:
  key-fact: {python: "checks:has_the_fact", scale: binary}
  wordy: {python: "checks:is_long", scale: binary}
  # by-model: {model: openai/MODEL, scale: binary, rubric: Does it give the expected fact?}
targets:
  current:
    python: "helpdesk:v1"
    retrieval: {index: articles.jsonl, embedder: whole words}
    deterministic: true
  next:
    python: "helpdesk:v2"
    retrieval: {index: articles.jsonl, embedder: "word pieces, error codes looked up"}
    deterministic: true
