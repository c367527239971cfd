//! The node agent, which edits the files of static pods.
