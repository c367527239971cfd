//! The patterns with which the CRD validates names, durations and schedules.

pub(super) const DNS_LABEL: &str = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$";
pub(super) const DNS_NAME: &str = r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$";
pub(super) const DURATION: &str = r"^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$";

/// One field of a cron schedule: a list of values and ranges, each with an optional step.
macro_rules! cron_field {
    ($value:literal, $other:literal) => {
        concat!(cron_field!(item $value, $other), "(,", cron_field!(item $value, $other), ")*")
    };
    (item $value:literal, $other:literal) => {
        concat!(r"((\*|(", $value, ")(-(", $value, "))?)(/[1-9][0-9]?)?", $other, ")")
    };
}

pub(super) const SCHEDULE: &str = concat!(
    "^ *(@(hourly|daily|weekly|monthly|yearly)|",
    cron_field!("[0-5]?[0-9]", ""),
    " +",
    cron_field!("[01]?[0-9]|2[0-3]", ""),
    " +",
    cron_field!("0?[1-9]|[12][0-9]|3[01]", r"|\?|L"),
    " +",
    cron_field!("0?[1-9]|1[0-2]|(?i:JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC)", ""),
    " +",
    cron_field!("[0-7]|(?i:SUN|MON|TUE|WED|THU|FRI|SAT)", r"|\?|([0-7]|(?i:SUN|MON|TUE|WED|THU|FRI|SAT))#[1-5L]"),
    ") *$"
);

/// The areas of the IANA database. Whether a place exists in one is known only to the operator.
pub(super) const TIME_ZONE: &str = concat!(
    "^(UTC|GMT|[CEMW]ET|EST5EDT|CST6CDT|MST7MDT|PST8PDT|(Africa|America|Antarctica|Arctic|Asia|Atlantic|Australia|",
    "Brazil|Canada|Chile|Etc|Europe|Indian|Mexico|Pacific|US)(/[A-Za-z0-9_+-]+){1,2})$"
);
