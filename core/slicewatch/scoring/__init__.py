"""Internal. Scorers turn an answer into a score from 0 to 1."""
