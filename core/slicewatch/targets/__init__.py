"""Internal. What is tested: a model, an HTTP app, a Python function, or recorded outputs."""
