"""Internal. Cases, prompts, gate settings and the files that hold them."""
