"""What gives an answer a score, a class for each kind, and which of them grade a case."""
