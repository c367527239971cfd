//! Several listed objects at a time.

use futures::{StreamExt, stream::FuturesUnordered};

use super::{
    memory::{Memory, Notes},
    object::{Job, sync},
    survey::{Pass, Survey, WIDTH},
    world::{Objects, Peers, Watch},
};
use crate::{
    model::{Deed, ObjectKey},
    plan::{inventory::Member, object::Turn, waves::Gate},
};

/// Unless `all` is set, an object whose last outcome still stands costs nothing.
pub(super) async fn sync_all<'a: 't, 't, W: Objects + Peers>(
    world: &W,
    Pass { terms, desired, .. }: Pass<'a>,
    survey: &'a Survey<'a>,
    group: impl IntoIterator<Item = (&'a Member<'a>, Turn<'t>)>,
    all: bool,
    memory: &mut Memory<W::Watch>,
) -> Vec<Deed> {
    let (mut running, mut finished) = (FuturesUnordered::new(), Vec::new());
    for (member, turn) in group {
        let Some(kind) = survey.kind(member.item) else { continue };
        let job = Job { terms, desired, member, kind, turn, newer: None };
        let stands =
            |notes: &Notes<W::Watch>| !notes.watch.take_change() && notes.standing(job.inputs(), world.now()).is_some();
        if memory.objects.get(&member.key).is_some_and(|notes| stands(notes)) && !all {
            continue;
        }
        if running.len() >= WIDTH {
            finished.extend(running.next().await);
        }
        let gate = turn.gate.or_else(|| world.is_superseded().then_some(Gate::Superseded));
        running.push(sync_one(
            world,
            Job { turn: Turn { gate, ..turn }, ..job },
            memory.take(world, &member.key),
            memory.pass,
        ));
    }
    while let Some(result) = running.next().await {
        finished.push(result);
    }
    let keep = |(key, mut notes, deed): (ObjectKey, Box<Notes<_>>, _)| {
        notes.pass = memory.pass;
        memory.objects.insert(key, notes);
        deed
    };
    finished.into_iter().filter_map(keep).collect()
}

async fn sync_one<W: Objects + Peers>(
    world: &W,
    job: Job<'_>,
    mut notes: Box<Notes<W::Watch>>,
    pass: u64,
) -> (ObjectKey, Box<Notes<W::Watch>>, Option<Deed>) {
    notes.watch.take_change();
    let newer = notes.outcome().filter(|_| notes.pass == pass).map(|outcome| outcome.record.clone());
    let deed = sync(world, Job { newer: newer.as_ref(), ..job }, &mut notes).await;
    (job.member.key.clone(), notes, deed)
}
