"""`--watch`: running a command again when its files change."""
