"""The playground's action log. We write it strictly, and read it as the playground reads it."""
