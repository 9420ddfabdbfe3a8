"""results.json and the other files of the output folder, blinded where they must be."""
