# The shop, its articles and these cases are invented, and a model wrote them.
format: 1
name: helpdesk
prompt: "{{question}}"
cases: cases.csv
scorers:
  task: {type: contains}
  faithfulness: {type: python, function: "checks:invents_no_number"}
targets:
  current:
    python: "helpdesk:v1"
    retrieval: {index: articles.jsonl, embedder: whole words}
    deterministic: true
  next:
    python: "helpdesk:v2"
    retrieval: {index: articles.jsonl, embedder: "word pieces, digits dropped"}
    deterministic: true
  mended:
    python: "helpdesk:v2"
    retrieval: {index: articles.jsonl, embedder: "word pieces, error codes looked up"}
    deterministic: true
