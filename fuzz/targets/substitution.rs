#![no_main]

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(|input: &[u8]| desiredconfig_core::fuzz::substitution(input));
