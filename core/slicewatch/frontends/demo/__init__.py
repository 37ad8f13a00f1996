"""Internal. The demo: real runs of a sample support bot, in a store of its own."""
