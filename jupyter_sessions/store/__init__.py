"""What is kept on the disk: paths, locks, records and their retention."""
