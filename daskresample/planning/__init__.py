"""From a procedure's arguments to its plans: the checks and the set-up that procedures share."""
