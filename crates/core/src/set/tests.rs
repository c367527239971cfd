mod expansion;
mod rollouts;
