"""What is tested, a class for each kind, and calling users' code here or on a cluster."""
