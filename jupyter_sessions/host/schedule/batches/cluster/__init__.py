"""What runs on the cluster: the calls that its login node answers, and the program of each batch job."""
