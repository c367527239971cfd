//! The buttons that change a config. One that the user may not use is disabled, and names the right that is missing.

use desiredconfig_core::model::ConfigId;
use maud::{Markup, html};

use super::parts::form_token;
use crate::{
    view::{StoredConfig, html::Text},
    web::{app::Context, rights::MissingRights, route::path_of},
};

const PAUSES: [(u16, &str); 4] = [(30, "30 minutes"), (120, "2 hours"), (480, "8 hours"), (1440, "24 hours")];

/// Returns a form that asks for this action on the config, with these fields and its button.
pub fn form(context: &Context, id: &ConfigId, action: &str, fields: Markup) -> Markup {
    html! {
        form method="post" action=(path_of(id)) data-key=(action) {
            (form_token(context))
            input type="hidden" name="action" value=(action);
            (fields)
        }
    }
}

pub fn button(label: &str, is_primary: bool, missing_right: Option<&String>) -> Markup {
    html! { button.primary[is_primary] disabled[missing_right.is_some()] title=[missing_right] { (label) } }
}

pub fn toolbar(context: &Context, config: &StoredConfig, missing: &MissingRights) -> Markup {
    let id = &config.id();
    let pause = html! {
        (button("Pause for", false, missing.edit.as_ref()))
        select name="minutes" aria-label="How long to pause" disabled[missing.edit.is_some()] {
            @for (value, label) in PAUSES { option value=(value) { (label) } }
        }
    };
    html! {
        div.toolbar {
            (form(context, id, "reconcile", button("Reconcile", false, missing.reconcile.as_ref())))
            @if config.spec.is_paused_or_suspended() {
                (form(context, id, "resume", button("Resume", true, missing.edit.as_ref())))
            } @else {
                (form(context, id, "pause", pause))
            }
        }
    }
}

/// Says in words why the toolbar's buttons are disabled, since neither a keyboard nor a phone shows a tooltip.
pub fn missing_rights(missing: &MissingRights) -> Markup {
    let what =
        if missing.reconcile.is_some() { "You can only look." } else { "You cannot pause, resume or roll back." };
    html! { @if let Some(right) = &missing.edit { p.locked #locked { (what) " " (Text(right)) } } }
}
