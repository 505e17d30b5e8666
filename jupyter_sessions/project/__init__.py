"""A project's named commands: where they are defined, and how they are run."""
