//! Reads the certificates that a chart generates, and decides which of them are renewed.

use jiff::Timestamp;
use serde_json::Value;
use x509_cert::{
    Certificate,
    der::{DecodePem, oid::AssociatedOid},
    ext::pkix::SubjectAltName,
};

use crate::model::chart::{Draw, DrawFunction, DrawKind};

/// A value that a draw may use again.
#[derive(Clone)]
pub(super) struct Candidate {
    pub draw: Draw,
    /// See [`KeptDraw::is_stand_in`](crate::model::chart::KeptDraw::is_stand_in).
    pub is_stand_in: bool,
}

/// How this render uses a certificate.
#[derive(Clone, Copy, Default)]
pub(super) struct Use {
    pub shows_certificate: bool,
    pub shows_key: bool,
}

/// Returns the blocks of PEM in a text whose label ends with this word, each with a line break at its end.
pub(super) fn pem_blocks(text: &str, word: &str) -> Vec<String> {
    let block = |rest: &str| {
        let label = rest.split_once("-----")?.0;
        let end = format!("-----END {label}-----");
        let body = rest.split_once(&end)?.0;
        label.ends_with(word).then(|| format!("-----BEGIN {body}{end}\n"))
    };
    text.split("-----BEGIN ").skip(1).filter_map(block).collect()
}

/// Whether two certificates have the same subject, issuer's name and alternative names.
pub(super) fn has_same_names(a: &str, b: &str) -> bool {
    let names = |pem: &str| {
        let certificate = Certificate::from_pem(pem.trim_end()).ok()?.tbs_certificate;
        let alternative = certificate.extensions.into_iter().flatten().find(|it| it.extn_id == SubjectAltName::OID);
        Some((certificate.subject, certificate.issuer, alternative.map(|extension| extension.extn_value)))
    };
    names(a).is_some_and(|own| Some(own) == names(b))
}

/// Helm renews a certificate at each upgrade. Here that happens at the first one after two thirds of its lifetime.
fn is_due(pem: &Value, now: Timestamp) -> bool {
    let Some(Ok(certificate)) = pem.as_str().map(|pem| Certificate::from_pem(pem.trim_end())) else { return true };
    let validity = certificate.tbs_certificate.validity;
    let [start, end] = [validity.not_before, validity.not_after].map(|time| time.to_unix_duration().as_secs());
    u64::try_from(now.as_second()).is_ok_and(|now| now > start + end.saturating_sub(start) / 3 * 2)
}

fn without_issuer(draw: &Draw) -> impl Iterator<Item = &Value> {
    let is_issuer = |position| draw.issuer().is_some() && position == DrawFunction::ISSUER_POSITION;
    draw.arguments.iter().enumerate().filter(move |(position, _)| !is_issuer(*position)).map(|(_, argument)| argument)
}

/// Returns the position of the draw that made this one's CA.
fn issuer_position(draws: &[Draw], draw: &Draw) -> Option<usize> {
    let issuer = draw.issuer()?;
    draws.iter().position(|other| other.kind() == DrawKind::Certificate && other.value["Cert"] == *issuer)
}

/// Drops the candidate of each certificate that has to be new, and with it those of its CA and of all that the CA signed.
/// A certificate that is only added is signed by the CA that is there, if the key of that is known.
pub(super) fn drop_renewed(draws: &[Draw], uses: &[Use], candidates: &mut [Option<Candidate>], now: Timestamp) {
    let certificates: Vec<_> = (0..draws.len()).filter(|&index| draws[index].kind() == DrawKind::Certificate).collect();
    let issuer_of = |index: usize| issuer_position(draws, &draws[index]);
    let must_be_new = |index: usize| {
        let issuer = issuer_of(index).map(|issuer| candidates[issuer].as_ref());
        let Some(kept) = &candidates[index] else { return issuer.flatten().is_some_and(|issuer| issuer.is_stand_in) };
        let has_its_issuer = match issuer {
            Some(issuer) => issuer.is_some_and(|issuer| kept.draw.issuer() == Some(&issuer.draw.value["Cert"])),
            None => kept.draw.issuer() == draws[index].issuer(),
        };
        // A signed certificate whose key is not known is one that was never in the cluster.
        let is_shown_without_key = kept.is_stand_in
            && (uses[index].shows_key || (kept.draw.issuer().is_some() && uses[index].shows_certificate));
        !has_its_issuer
            || is_shown_without_key
            || !without_issuer(&kept.draw).eq(without_issuer(&draws[index]))
            || is_due(&kept.draw.value["Cert"], now)
    };
    let root_of = |index: usize| {
        let chain = std::iter::successors(Some(index), |&index| issuer_of(index).filter(|&issuer| issuer < index));
        chain.last().unwrap_or(index)
    };
    let renewed_roots: Vec<_> = certificates.iter().copied().filter(|&index| must_be_new(index)).map(root_of).collect();
    for index in certificates {
        if renewed_roots.contains(&root_of(index)) {
            candidates[index] = None;
        }
    }
}

/// Links the recovered certificates to their CAs. A CA or a signed certificate that is in no object can't be recovered,
/// and gets a stand-in so that it does not cause the others to be renewed.
pub(super) fn complete_families(current: &[Draw], uses: &[Use], candidates: &mut [Option<Candidate>]) {
    let is_shown = |index: usize| uses[index].shows_certificate || uses[index].shows_key;
    let stand_in = |index: usize| Some(Candidate { draw: current[index].clone(), is_stand_in: true });
    let signed = || (0..current.len()).filter_map(|index| Some((index, issuer_position(current, &current[index])?)));
    // A recovered certificate still has the arguments of this run, which name the CA that was just drawn.
    let is_unlinked = |candidate: &Option<Candidate>, index: usize| {
        candidate.as_ref().is_some_and(|candidate| candidate.draw.issuer() == current[index].issuer())
    };
    for (index, issuer) in signed() {
        if is_unlinked(&candidates[index], index) && candidates[issuer].is_none() && !is_shown(issuer) {
            candidates[issuer] = stand_in(issuer);
        }
    }
    for (index, issuer) in signed() {
        let Some(ca) = candidates[issuer].clone() else { continue };
        if candidates[index].is_none() && ca.is_stand_in && !is_shown(index) {
            candidates[index] = stand_in(index);
        }
        if is_unlinked(&candidates[index], index)
            && let Some(candidate) = &mut candidates[index]
        {
            candidate.draw = candidate.draw.clone().with_issuer(&ca.draw.value["Cert"]);
        }
    }
}
