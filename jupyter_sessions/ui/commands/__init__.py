"""The verbs, which the magics and the command line share."""
