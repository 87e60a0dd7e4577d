"""The `Model` that users hold: fitting it, checking its input, and saving it."""
