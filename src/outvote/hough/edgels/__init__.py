"""Edge points: finding them, looking them up by place, and counting them as evidence."""
