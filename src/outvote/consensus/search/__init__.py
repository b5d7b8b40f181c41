"""The search finds the best model: LO-RANSAC with preemptive scoring, and IRLS."""
