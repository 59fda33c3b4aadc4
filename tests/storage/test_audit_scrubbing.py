"""The removal of erased ids from the audit log, while entries are appended."""

from graphstore.storage.audit_log import AuditLog


def test_scrub_keeps_concurrent_entries_without_erased_ids(tmp_path):
    log = AuditLog(tmp_path)
    for subject, template in ("erased", "t1"), ("kept", "t2"), ("former", "t3"):
        log.append("enrol", [subject], [template])
    log.append("verify", ["former"])
    owners = {"t2": "kept", "t3": "renamed"}
    stored = dict(owners)

    def find_owners(ids, subjects):
        if "t4" not in stored:  # the first lookup precedes the lock
            stored["t4"] = "new"
            other_log = AuditLog(tmp_path)
            other_log.append("enrol", ["new"], ["t4"])
            other_log.append("identify", ["erased"], ["t1"])
        return {id: subject for id, subject in stored.items() if id in ids or subject in subjects}

    log.remove_erased_ids(owners, find_owners)
    assert [(entry["subjects"], entry["templates"]) for entry in log.read()] == [
        ([None], [None]),
        (["kept"], ["t2"]),
        (["renamed"], ["t3"]),
        (["renamed"], []),
        (["new"], ["t4"]),
        ([None], [None]),
    ]
