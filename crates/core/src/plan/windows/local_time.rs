//! Lets croner search in jiff's zoned times. Its own feature for that needs a later jiff than Kubernetes' crates use.

use std::cmp::Ordering;

use croner::{CivilDate, CivilDateTime, CivilTime, CronDateTime, Resolution, Weekday, errors::CronError};
use jiff::{SignedDuration, Zoned, civil::DateTime, tz::AmbiguousOffset};

#[derive(Clone)]
pub(super) struct LocalTime(pub Zoned);

fn date_time(civil: CivilDateTime) -> Option<DateTime> {
    let small = |part: u32| i8::try_from(part).ok();
    let (year, time) = (civil.year().try_into().ok()?, civil.time());
    let (hour, minute, second) = (small(time.hour())?, small(time.minute())?, small(time.second())?);
    DateTime::new(year, small(civil.month())?, small(civil.day())?, hour, minute, second, 0).ok()
}

impl CronDateTime for LocalTime {
    fn to_civil(&self) -> CivilDateTime {
        let (time, wide) = (&self.0, |part: i8| u32::from(part.unsigned_abs()));
        CivilDateTime::new(
            CivilDate::from_parts_unchecked(time.year().into(), wide(time.month()), wide(time.day())),
            CivilTime::from_parts_unchecked(wide(time.hour()), wide(time.minute()), wide(time.second())),
        )
    }

    fn civil_weekday(&self) -> Weekday {
        Weekday::from_days_from_sunday(self.0.weekday().to_sunday_zero_offset().unsigned_abs().into())
    }

    fn resolve_civil(&self, civil: CivilDateTime) -> Result<Resolution<Self>, CronError> {
        let (zone, wall_clock) = (self.0.time_zone(), date_time(civil).ok_or(CronError::InvalidDate)?);
        let at = |offset: jiff::tz::Offset| match offset.to_timestamp(wall_clock) {
            Ok(time) => Ok(Self(time.to_zoned(zone.clone()))),
            Err(_) => Err(CronError::InvalidTime),
        };
        Ok(match zone.to_ambiguous_timestamp(wall_clock).offset() {
            AmbiguousOffset::Unambiguous { offset } => Resolution::Single(at(offset)?),
            AmbiguousOffset::Fold { before, after } => Resolution::Ambiguous(at(before)?, at(after)?),
            AmbiguousOffset::Gap { .. } => Resolution::Gap,
        })
    }

    fn checked_add_seconds(&self, seconds: i64) -> Option<Self> {
        self.0.checked_add(SignedDuration::from_secs(seconds)).ok().map(Self)
    }

    fn cmp_instant(&self, other: &Self) -> Ordering {
        self.0.timestamp().cmp(&other.0.timestamp())
    }
}
