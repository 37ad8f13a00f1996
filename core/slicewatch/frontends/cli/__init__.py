"""Internal. The command line. Commands import the engine when they run, to keep --help quick."""
