"""What users may set, validated."""
