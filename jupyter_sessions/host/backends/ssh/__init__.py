"""Running on another machine, through a relay that ssh starts there."""
