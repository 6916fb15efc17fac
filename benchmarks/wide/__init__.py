"""Times every learner and plan on shapes that nothing was tuned to, and how time grows with each side."""
