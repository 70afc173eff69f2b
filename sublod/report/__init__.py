"""What people get from a finished job: tables, plots and a report."""
