"""Metrics from a dbt project: `[dbt]`."""

from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import Field, ValidationError

from daybreak.config.base import Name, ProjectPath, Section
from daybreak.config.sources import Watching
from daybreak.core.errors import ConfigError
from daybreak.core.metric import Unit

if TYPE_CHECKING:
    from daybreak.dbt.manifest import Manifest


class DbtMetricSettings(Watching):
    unit: Unit = Field("number", description="How values are written. A formula on money is money by itself.")


class DbtSettings(Section):
    manifest: ProjectPath = Field(description="The project's `target/semantic_manifest.json`.")
    by: tuple[str, ...] | None = Field(
        None, description="The dimensions to segment by, where a metric has them. The default is all of its own."
    )
    metrics: dict[Name, DbtMetricSettings] = Field({}, description="Settings for imported metrics, by name.")

    def read_manifest(self, config: Path) -> "Manifest":
        from daybreak.dbt.manifest import Manifest

        where = f"{config}: dbt.manifest: {self.manifest}"
        try:
            return Manifest.model_validate_json(self.manifest.read_bytes())
        except OSError as error:
            raise ConfigError(f"{where} cannot be read: {error.strerror}. `dbt parse` writes it.") from None
        except ValidationError as error:
            first = error.errors()[0]
            problem = f"{'.'.join(map(str, first['loc']))}: {first['msg']}".removeprefix(": ")
            raise ConfigError(f"{where} is not a semantic_manifest.json from dbt 1.7 or later ({problem}).") from None
