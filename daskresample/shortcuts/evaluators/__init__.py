"""For each procedure, the evaluator that turns solved draws into the plain partial, and refits the rest."""
