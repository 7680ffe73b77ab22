"""Times to an event: what gam() and glm() return for the cox.ph family."""
