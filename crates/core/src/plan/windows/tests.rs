use super::*;

/// Each window is `KIND|SCHEDULE|DURATION`, and perhaps `|ZONE`.
fn windows(texts: &[&str]) -> Vec<Window> {
    let window = |text: &&str| {
        let parts: Vec<_> = text.split('|').collect();
        Window {
            kind: if parts[0] == "Allow" { WindowKind::Allow } else { WindowKind::Deny },
            schedule: parts[1].into(),
            duration: parts[2].into(),
            time_zone: parts.get(3).map(|zone| zone.to_string()),
        }
    };
    texts.iter().map(window).collect()
}

/// The times are in 2026, in UTC.
fn opens(texts: &[&str], now: &str) -> String {
    match opening(&windows(texts), format!("2026-{now}Z").parse().unwrap()) {
        Opening::At(time) => time.strftime("%m-%dT%H:%M").to_string(),
        other => format!("{other:?}"),
    }
}

#[test]
fn a_change_starts_inside_an_allow_window_and_never_inside_a_deny() {
    let nights = "Allow|0 22 * * MON-FRI|4h";
    // The second of March is a Monday.
    for (texts, now, expected) in [
        (&[][..], "03-02T12:00", "Now"),
        (&[nights], "03-02T21:59:59.9", "03-02T22:00"),
        (&[nights], "03-02T22:00", "Now"),
        (&[nights], "03-03T01:59:59.9", "Now"),
        (&[nights], "03-03T02:00", "03-03T22:00"),
        (&[nights], "03-07T02:00", "03-09T22:00"),
        (&[nights, "Allow|0 13 * * *|1h"], "03-02T12:00", "03-02T13:00"),
        (&[nights, "Deny|0 21 * * *|2h"], "03-02T12:00", "03-02T23:00"),
        (&[nights, "Deny|0 0 1 3 *|120h"], "03-02T22:30", "03-06T00:00"),
        (&["Deny|0 9 * * *|8h"], "03-02T08:59", "Now"),
        (&["Deny|0 9 * * *|8h"], "03-02T09:00", "03-02T17:00"),
        (&["Deny|* * * * SAT,SUN|1m"], "03-07T00:00", "03-09T00:00"),
        (&["Allow|0 0 ? * TUE#2|1h"], "03-02T12:00", "03-10T00:00"),
        (&["Allow|@monthly|1h"], "03-02T12:00", "04-01T00:00"),
        (&["Deny|* * * * *|1h"], "03-02T12:00", "Unknown"),
        (&["Allow|* * * * *|1h", "Deny|never|1h"], "03-02T12:00", "Unknown"),
    ] {
        assert_eq!(opens(texts, now), expected, "{texts:?} at {now}");
    }
}

#[test]
fn a_schedule_follows_the_local_clock_through_daylight_saving() {
    // Berlin skips from 02:00 to 03:00 on 29 March, and repeats that hour on 25 October. Both happen at 01:00 UTC.
    for (text, now, expected) in [
        ("Allow|0 9 * * *|1h|Europe/Berlin", "03-28T00:00", "03-28T08:00"),
        ("Allow|0 9 * * *|1h|Europe/Berlin", "03-29T00:00", "03-29T07:00"),
        ("Allow|30 2 * * *|1h|Europe/Berlin", "03-29T00:00", "03-29T01:00"),
        ("Allow|30 2 * * *|1h|Europe/Berlin", "03-29T01:00", "Now"),
        ("Allow|30 2 * * *|1h|Europe/Berlin", "03-29T01:59", "Now"),
        ("Allow|30 2 * * *|1h|Europe/Berlin", "03-29T02:00", "03-30T00:30"),
        ("Allow|30 2 * * *|10m|Europe/Berlin", "10-25T00:00", "10-25T00:30"),
        ("Allow|30 2 * * *|10m|Europe/Berlin", "10-25T00:40", "10-26T01:30"),
        ("Allow|30 2 * * *|10m|Europe/Berlin", "10-25T01:35", "10-26T01:30"),
        ("Deny|0 0 * * *|6h|Europe/Berlin", "10-25T00:00", "10-25T04:00"),
        ("Deny|* 0-5 * * *|1m|Europe/Berlin", "10-25T00:00", "10-25T05:00"),
        ("Allow|0 9 * * *|1h|Asia/Kathmandu", "03-28T00:00", "03-28T03:15"),
    ] {
        assert_eq!(opens(&[text], now), expected, "{text} at {now}");
    }
}

#[test]
fn an_invalid_window_is_named_with_its_field() {
    for (text, expected) in [
        ("Allow|0 0 30 2 *|1h", "windows[1].schedule: \"0 0 30 2 *\" names a day that never comes"),
        ("Allow|0 17-9 * * *|1h", "windows[1].schedule: "),
        ("Allow|0 0 0 * * *|1h", "windows[1].schedule: "),
        ("Allow|0 0 * * *|0s", "windows[1].duration: it must be at least 1s"),
        ("Allow|0 0 * * *|1h|Europe/Atlantis", "windows[1].timeZone: "),
    ] {
        let error = validation_error(&windows(&["Deny|0 0 29 2 *|1h", text])).unwrap_or_default();
        assert!(error.starts_with(expected), "{text}: {error}");
    }
}
