"""A help desk that knows nothing of Slicewatch, with its environment and a week of its logs."""

import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

from tests.support.programs import missing

TOPICS = ("billing", "shipping", "returns")
APP = """\
import json
import numpy as np
from openai import OpenAI

client = OpenAI()
ARTICLES = json.load(open("articles.json"))


def search(question):
    words = set(question.rstrip("?").split())
    return ARTICLES[int(np.argmax([len(words & set(each.split())) for each in ARTICLES]))]


def complete(instructions, question):
    messages = [{"role": "system", "content": instructions}, {"role": "user", "content": question}]
    reply = client.chat.completions.create(model="gpt-4o-mini", messages=messages)
    return reply.choices[0].message.content


def ask(question):
    print("asked", question)
    answer = complete("Answer from this article.\\n" + search(question), question)
    return {"answer": answer}
"""


def article(topic, number):
    return f"the {topic} rule {topic}{number} allows {number + 2} days"


def answer_from_the_article(call):
    return call.body["messages"][0]["content"].splitlines()[-1]


def write_app(rules=20):
    Path("app.py").write_text(APP)
    Path("pyproject.toml").write_text("[project]\nname = 'desk'\n")
    asked = [(topic, number) for topic in TOPICS for number in range(rules)]
    Path("articles.json").write_text(json.dumps([article(*each) for each in asked]))
    Path("logs").mkdir()
    for day in range(7):
        lines = (
            {
                "ts": (datetime.now(UTC) - timedelta(days=day, minutes=at)).isoformat(),
                "level": "INFO",
                "user": f"user{at}@example.com",
                "topic": topic,
                "request": {"query": f"What does {topic}{number} say?"},
                "response": {"answer": article(topic, number)},
            }
            for at, (topic, number) in enumerate(asked[day % 2 :: 2])
        )
        Path(f"logs/day-{day}.log").write_text("\n".join(map(json.dumps, lines)))


def uv(*words):
    done = subprocess.run([sys.executable, "-m", "uv", *map(str, words)], capture_output=True)
    if done.returncode:
        missing(f"uv could not make the app's environment: {done.stderr[-300:]}")


def bare_environment(folder=".venv"):
    """It has the standard library alone."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    return f"{folder}/bin/python"


def install(*packages):
    uv("pip", "install", "--python", ".venv/bin/python", *packages)
