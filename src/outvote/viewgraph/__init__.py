"""What panoramas and 3D models both start from: photos, their key frames, and the graph of verified pairs."""
