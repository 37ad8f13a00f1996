"""Internal. Reads promptfoo's files. What has no equivalent is listed, and code is never run."""
