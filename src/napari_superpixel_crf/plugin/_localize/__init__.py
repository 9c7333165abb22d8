"""What the "Localize" dock does, with no Qt. `plugin.controller.Controller` holds these parts."""
