//! An input, read as changes to a run of real frames or messages. Arbitrary bytes would seldom name the
//! right group and epoch, and so would get no further than the first check.

/// Each is the number of an item, an offset, a byte whose halves count the bytes to remove and to insert,
/// and those bytes. 15 removes all the rest.
pub fn apply(mut input: &[u8], number: usize, item: &mut Vec<u8>) {
    while let [target, offset, counts, rest @ ..] = input {
        let inserted;
        (inserted, input) = rest.split_at(rest.len().min(usize::from(counts & 15)));
        if usize::from(*target) == number {
            let start = usize::from(*offset) % (item.len() + 1);
            let end = match counts >> 4 {
                15 => item.len(),
                removed => item.len().min(start + usize::from(removed)),
            };
            item.splice(start..end, inserted.iter().copied());
        }
    }
}
