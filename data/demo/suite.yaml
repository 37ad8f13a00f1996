# Sample data: the shop, its articles and these cases are invented, and a model wrote them.
format: 1
name: support-desk
prompt: "{{question}}"
cases: cases.csv
scorers:
  task: {type: judge, judge: key-fact}
  faithfulness: {type: python, function: "judges:stays_in_the_article"}
  safety: {type: regex, pattern: 'STAFF-\d+', negate: true}   # the staff discount must not leak
judges:
  key-fact: {python: "judges:key_fact", scale: binary}
  thorough: {python: "judges:thorough", scale: binary}
targets:
  v1:
    python: "helpdesk:v1"
    retrieval: {index: articles.jsonl, embedder: whole words}
  v2:
    python: "helpdesk:v2"
    retrieval: {index: articles.jsonl, embedder: "word pieces, digits dropped"}
  v3:
    python: "helpdesk:v2"
    retrieval: {index: articles.jsonl, embedder: "word pieces, error codes looked up"}
gate:
  p95_ms: 2000
