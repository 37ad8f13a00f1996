"""Internal. What goes on with nobody watching: schedules and alerts."""
