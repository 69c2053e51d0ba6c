select * from raw_visits
