"""Living inside someone else's process: threads, memory and progress."""
