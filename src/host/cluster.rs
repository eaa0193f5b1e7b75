//! What this node knows of its Cluster.

use std::ops::RangeInclusive;

use holdfast_core::journal::Name;

use crate::binding::{Context, Flags, server};

/// One line of CLUSTER NODES.
struct Line<'a> {
    id: &'a str,
    host: &'a str,
    flags: Vec<&'a str>,
    /// The id of its shard's primary.
    shard: &'a str,
    slots: Vec<&'a str>,
}

impl<'a> Line<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let fields = Vec::from_iter(line.split(' '));
        let [id, address, flags, primary, _, _, _, _, ref slots @ ..] = fields[..] else {
            return None;
        };
        Some(Self {
            id,
            host: address.split('@').next()?.rsplit_once(':')?.0,
            flags: flags.split(',').collect(),
            shard: if primary == "-" { id } else { primary },
            slots: slots.to_vec(),
        })
    }
}

pub struct Cluster {
    pub own_id: Name,
    /// The server itself says so only once it has begun to replicate.
    pub is_replica: bool,
    /// Those that it serves or is importing, in order.
    slots: Vec<RangeInclusive<u16>>,
    /// The healthy nodes of other shards: those at a third address first, and then by id.
    pub witnesses: Vec<Name>,
}

impl Cluster {
    /// `None` outside a Cluster.
    pub fn read(context: Context<'_>) -> Option<Self> {
        server::flags(context)
            .contains(Flags::CLUSTER)
            .then_some(())?;
        let [text] = context
            .call_for_strings(c"cluster", &[b"nodes"])?
            .try_into()
            .ok()?;
        let text = String::from_utf8_lossy(&text);
        let lines = Vec::from_iter(text.lines().filter_map(Line::parse));
        let own = lines.iter().find(|line| line.flags.contains(&"myself"))?;
        let (shard, mut others): (Vec<_>, Vec<_>) =
            lines.iter().partition(|it| it.shard == own.shard);
        let is_healthy = |flag: &&str| matches!(*flag, "master" | "slave" | "nofailover");
        others.retain(|line| line.flags.iter().all(is_healthy));
        others.sort_by_key(|line| (shard.iter().any(|it| it.host == line.host), line.id));
        let mut slots = Vec::from_iter(own.slots.iter().filter_map(|it| slot_range(it)));
        slots.sort_by_key(|range| *range.start());
        Some(Self {
            own_id: Name::new(own.id),
            is_replica: own.flags.contains(&"slave"),
            slots,
            witnesses: others.iter().map(|line| Name::new(line.id)).collect(),
        })
    }

    pub fn has_slots(&self) -> bool {
        !self.slots.is_empty()
    }

    pub fn has_slot(&self, slot: u16) -> bool {
        let index = self.slots.partition_point(|range| *range.end() < slot);
        self.slots.get(index).is_some_and(|it| it.contains(&slot))
    }
}

/// `5`, `5-9`, or `[5-<-source]` for a slot that is being imported.
fn slot_range(text: &str) -> Option<RangeInclusive<u16>> {
    let text = match text.strip_prefix('[') {
        Some(moving) => moving.split_once("-<-")?.0,
        None => text,
    };
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    Some(first.parse().ok()?..=last.parse().ok()?)
}
