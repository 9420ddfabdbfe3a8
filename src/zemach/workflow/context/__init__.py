"""What a step can see of the analysis when it is bound. All that it asks for is noted."""
