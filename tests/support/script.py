"""A model whose every answer a test decides."""

from collections import Counter

UNSAFE = {"task": "contains", "safety": {"type": "contains", "value": "BOOM", "negate": True}}


class Script:
    """Answers by case number and by how often that case has been asked since `play`."""

    def __init__(self, provider):
        self._provider = provider
        self.play(lambda case, turn: True)

    def play(self, rule):
        self.asked = Counter()

        def answer(call):
            case = int(call.prompt[1:])
            self.asked[case] += 1
            said = rule(case, self.asked[case] - 1)
            return call.prompt if said is True else said or "wrong"

        self._provider.answer = answer

    @property
    def calls(self):
        return self.asked.total()
