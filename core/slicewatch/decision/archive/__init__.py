"""The rules that earlier releases were decided by. Only verifying uses them, and none may change.

Each is one file with its own constants, and leans on no rule outside this folder. It gives what a
bundle is held to: the cells, the falls from the anchor and the verdict on the golden set.
"""

from slicewatch.decision.archive import rule1, rule2

BY_NUMBER = {1: rule1.decide, 2: rule2.decide}
