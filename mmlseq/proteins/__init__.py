"""From protein structures to a structural alphabet, and from its classes back to residues."""
