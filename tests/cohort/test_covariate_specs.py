from psyvox.cohort.covariate_specs import CovariateKind, CovariateRole, resolve_audited_specs, select_description_specs


def test_resolve_audited_specs_assigns_roles_to_shortest_origin_column():
    specs = resolve_audited_specs(["Recording site", "site_id", "Mic"], ["Recording site", "dose"])
    assert list(specs)[:3] == ["Mic", "site_id", "sex"]
    assert specs["site_id"].name == "site"
    assert [column for column, spec in specs.items() if CovariateRole.SUBGROUP in spec.roles] == ["site_id", "sex"]
    assert specs["Recording site"].kind is CovariateKind.CATEGORY
    assert specs["Recording site"].roles == CovariateRole.NONE
    assert specs["dose"].kind is CovariateKind.INFERRED


def test_select_description_specs_sorts_by_description_index():
    columns = [spec.column for spec in select_description_specs(CovariateRole.LEVEL_COUNTS)]
    assert columns == ["sex", "age", "site", "task", "audio.codec"]
