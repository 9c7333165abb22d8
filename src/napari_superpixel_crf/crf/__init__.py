"""The conditional random field of Song et al., one file for each potential or step."""
