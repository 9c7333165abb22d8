"""What the "Tissue map" dock does, with no Qt. `controller.TissueController` holds these parts."""
