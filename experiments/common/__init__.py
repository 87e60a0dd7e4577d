"""What all experiments share: flags, resuming, reports and timing."""
