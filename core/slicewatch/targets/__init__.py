"""Internal. What is tested: a model, a Python function, or recorded outputs."""
