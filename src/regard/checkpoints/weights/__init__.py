"""From a checkpoint's files to its parameters."""
